"""Reaching a socket whose path is longer than an address can be."""

import os
import socket

import pytest

from ramet.supervisor.control.address import socket_address, through_descriptor, through_symlink

WAYS = [socket_address, through_symlink, pytest.param(through_descriptor, marks=pytest.mark.linux)]


@pytest.fixture
def long_path(tmp_path):
    folder = tmp_path / ("deep" * 40)
    folder.mkdir()
    return folder / "control.sock"


@pytest.mark.parametrize("address_of", WAYS)
def test_a_long_path_is_bound_and_reached_from_the_same_working_directory(long_path, address_of):
    working_directory = os.getcwd()
    with socket.socket(socket.AF_UNIX) as listener, socket.socket(socket.AF_UNIX) as client:
        with address_of(long_path) as address:
            assert os.getcwd() == working_directory
            listener.bind(address)
        assert long_path.is_socket()
        listener.listen()
        with address_of(long_path) as address:
            client.connect(address)
        client.sendall(b"hello")
        connection, _ = listener.accept()
        with connection:
            assert connection.recv(5) == b"hello"


def test_the_link_is_private_and_goes_without_taking_the_folder_with_it(long_path):
    long_path.touch()
    with through_symlink(long_path) as address:
        private = os.path.dirname(os.path.dirname(address))
        assert os.stat(private).st_mode & 0o777 == 0o700
    assert not os.path.lexists(private)
    assert long_path.exists()
