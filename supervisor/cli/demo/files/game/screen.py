"""Drawing the cave."""


def status(game):
    return f"score {game.score}"


def draw(game):
    """The cave, with the status line under it."""
    width, height = (max(axis) + 1 for axis in zip(*game.tiles))
    rows = ["".join(tile_at(game, (x, y)) for x in range(width)) for y in range(height)]
    return "\n".join([*rows, status(game)])


def tile_at(game, place):
    return "@" if place == game.worm else game.tiles[place]
