"""Play Glowworm."""

import contextlib

from caves import CAVES
from rules import STEPS, Game
from screen import draw


def play(cave):
    game = Game(cave)
    while not game.won:
        print(draw(game))
        for key in input("moves> "):
            if key in STEPS:
                game.move(key)
    print(f"Out in {game.moves} moves, with {game.score} points.")


if __name__ == "__main__":
    with contextlib.suppress(EOFError, KeyboardInterrupt):
        for cave in CAVES:
            play(cave)
