"""An agent's words in a pull request act on nothing, and repeat nothing that the user pasted."""

import random
import re

from markdown_it import MarkdownIt

from ramet.supervisor.publish import prose
from ramet.supervisor.publish.pasted import Pasted

BITS = [
    *"`*_[]()<>!#-+=|~:&.\\",
    *["``", "```", "word", "1."],
    *["@ada", "@org/team", "Fixes #1", "GH-2", "a/b#3", "https://x.example/4", "<img src=x>", "<!--", "&#64;ada"],
    *["- [x] done", "[a](b)", " ", " ", "\n", "\n\n", "\n    "],
]
LOG = """Why does the upload fail? Here is the log:
2027-01-01 12:00:01 ERROR upload of invoice for ada@corp.example failed after three tries
connection reset by billing-primary
request 7f3a9c21-4b7e-4d21 from 10.1.2.3
"""


def test_no_text_becomes_markup_a_mention_or_a_reference():
    chance = random.Random(1)
    parser = MarkdownIt("commonmark").enable(["table", "strikethrough"])
    for _ in range(500):
        text = "".join(chance.choices(BITS, k=chance.randint(1, 12)))
        written = prose.paragraphs(text, 1000, most=10)
        assert not re.search(r"Fixes #\d", written), text
        for block in parser.parse(written):
            assert re.match("paragraph|inline|bullet_list|list_item|fence", block.type), text
            for token in block.children or ():
                assert token.type in ("text", "code_inline"), text
                assert token.type != "text" or not re.search(r"@\w|#\d|GH-\d|://", token.content), text


def test_ordinary_prose_is_left_readable():
    text = "Retry `send()` in upload_file, as @ada asked (see #12)."
    assert prose.line(text, 100) == "Retry `send()` in upload_file, as `@ada` asked (see `#12`)."


def test_a_paste_is_found_however_it_is_wrapped_and_the_rest_stays():
    clean = Pasted([LOG]).removed_from
    assert clean("It said `Connection reset by\nbilling-primary`, so I retry.") == "It said `[…]`, so I retry."
    assert clean(f"Mended:\n{LOG.partition(':')[2].strip()}\nNow it retries.") == "Mended:\nNow it retries."
    assert (
        clean("Tell ada@corp.example, or 10.1.2.3, not bob@corp.example.") == "Tell […], or […], not bob@corp.example."
    )
    assert clean("The upload failed, so it now has three tries.") == "The upload failed, so it now has three tries."


def test_the_instruction_that_opens_a_message_may_be_repeated():
    instruction = "Add a flag that makes the report list every order"
    assert Pasted([f"{instruction}.\n\n{LOG}"]).removed_from(instruction) == instruction
