import json

import pytest

from ramet.supervisor.log.redact import MASK, redact
from ramet.supervisor.text import clipped, one_line


def cleaned(value):
    return redact(value, (), lambda _: ())


@pytest.mark.parametrize(
    "text",
    [
        "Authorization: Bearer <abcDEF123456>",
        "curl -H 'authorization: Basic <dXNlcjpwYXNz>' host",
        '{"Proxy-Authorization": "<opaquevalue>"}',
        "x-api-key: <9f8e7d6c5b4a>",
        "Cookie: <id=abc; other=def>\nnext",
        "export AWS_SECRET_ACCESS_KEY=<wJalr/K7MDENG+bPx>",
        "DB_PASSWORD=<swordfish> ./run",
        'token: str = "<two words>"',
        "{'client_secret': '<abc>', 'user': 'me'}",
        "password: <swordfish>",
        "X-Api-Key: <abcdefghijklmnop>",
        "DB_PASS=<opensesame> MYSQL_USER=me",
        "MYSQL_PWD=<opensesame>",
        "Server=db;Pwd=<opensesame>;Port=1",
        "AccountKey=<abcDEF+/ghi==>;Suffix=x",
        "API_TOKENS=<first,second>",
        "password = <correcthorse>",
        'define("DB_PASSWORD", "<opensesame>");',
        "ENV API_TOKEN <opensesame>",
        "curl -u admin:<opensesame> host",
        "machine host login me password <opensesame>",
        '{"auth": "<dXNlcjpwYXNz>"}',
        "postgres://u:<Xk3/vQ9zz>@db",
        "https://<abcdef0123456789abcdef>@host/",
        "SECRET_KEY=<insecure-a(b19)x9&more>",
        'Authorization: Digest <username="a", response="6629fae49393>',
        "STRIPE_KEY=<Zx81kLmn02PqRs93TuVw74>",
        "mysql --password <hunter22> db",
        "postgres://app:<p@ss-w0rd>@db/name",
        "https://host/path?access_token=<abc123>&page=2",
        "key <sk-ant-api03-" + "Ab1" * 10 + "> here",
        "<AKIA" + "ABCD1234" * 2 + ">",
        "<github_pat_" + "x1" * 15 + ">",
        "<xoxb-1234567890-abcdef>",
        "<eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxMjM0In0.c2ln>",
        "a\n<-----BEGIN OPENSSH PRIVATE KEY-----\nb3BlbnNzaA\n-----END OPENSSH PRIVATE KEY----->\nb",
        "cut short: <-----BEGIN RSA PRIVATE KEY-----\nb3BlbnNzaA>",
    ],
)
def test_the_secret_goes_and_its_surroundings_stay(text):
    """The secret is marked with angle brackets. It must also be found inside a tool call's JSON."""
    before, secret, after = text.replace(">", "<").split("<")
    assert cleaned(before + secret + after) == before + MASK + after
    assert secret[-8:] not in cleaned(json.dumps({"command": f"x\n{before}{secret}{after}"}))


@pytest.mark.parametrize(
    "text",
    [
        "commit " + "0123456789abcdef" * 2 + "01234567",
        "token = next(tokens)",
        "if password == other:",
        "login(password=password, token=self.token, key=None)",
        "max_tokens=4096, input_tokens: 120000",
        "The secret is that the bearer of bad news needs a password.",
        "https://host:8080/path and git@host:repo.git",
        "TOKEN=$OTHER",
        'Column(primary_key=1, sort_key="name")',
        "PWD=/home/me docker run -u 1000:1000 image",
        "https://host:8080/users/me@example.com",
        "task-management-for-everyone",
    ],
)
def test_ordinary_text_is_left_alone(text):
    assert cleaned(text) == text


def test_a_secret_found_once_goes_from_every_field():
    document = {"a": ["PASSWORD=tr0ub4dor"], "tr0ub4dor": {"b": "I typed tr0ub4dor, then well known."}, "n": 1}
    assert redact(document, ["well known"], lambda _: ()) == {
        "a": [f"PASSWORD={MASK}"],
        MASK: {"b": f"I typed {MASK}, then {MASK}."},
        "n": 1,
    }


def test_what_a_cut_leaves_of_a_secret_goes_too():
    secret = "correct-horse-battery-9"
    texts = [one_line(f"it is {secret}", 13), clipped(f"a {secret} and {secret} b", 9), "Loading... horse..."]
    assert redact(texts, [secret], lambda _: ()) == [
        f"it is {MASK}...",
        f"a {MASK}\n[... 37 characters omitted ...]\n{MASK} b",
        "Loading... horse...",
    ]


def test_a_line_of_a_key_goes_without_the_others():
    lines = ["MIIEvQ" * 10, "kqhkiG" * 10]
    assert redact(f"ends in\n{lines[1]}", ["\n".join(lines)], lambda _: ()) == f"ends in\n{MASK}"


def test_a_name_is_found_after_characters_that_grow_in_lower_case():
    assert cleaned("İİ ß \udc80 Password=abc") == f"İİ ß \udc80 Password={MASK}"


def test_tags_and_the_sessions_own_commit_ids():
    commit, token = "1a" * 20, "2b" * 20
    document = {"base": commit, "text": f"<password>abc</password> CACHE_KEY={commit} TOKEN={token}"}
    assert cleaned(document) == {"base": commit, "text": f"<password>{MASK}</password> CACHE_KEY={commit} TOKEN={MASK}"}
