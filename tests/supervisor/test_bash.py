from ramet.supervisor import bash


def test_offsets_are_those_of_the_text_even_where_it_is_not_ascii():
    text = "echo café {\U0010ffff; ls".encode()
    commands = bash.parse(text).named_children
    assert [text[node.start_byte : node.end_byte].decode() for node in commands] == ["echo café {\U0010ffff", "ls"]


def test_bad_syntax_is_marked_in_the_tree():
    assert bash.parse(b"if then (").has_error
    assert not bash.parse(b"if a; then b; fi").has_error
