import pytest

from support.ray_cluster import running_cluster


@pytest.fixture(scope="session")
def ray():
    with running_cluster() as cluster:
        yield cluster


@pytest.fixture
def cluster(ray, project):
    ray.serve(project)
    return ray
