"""The rules of Glowworm."""

STEPS = {"w": (0, -1), "a": (-1, 0), "s": (0, 1), "d": (1, 0)}


class Game:
    def __init__(self, cave):
        self.tiles = {(x, y): tile for y, row in enumerate(cave.split()) for x, tile in enumerate(row)}
        self.worm = next(place for place, tile in self.tiles.items() if tile == "@")
        self.tiles[self.worm] = "."
        self.moves = 0
        self.score = 0
        self.won = False

    def dewdrops(self):
        return sum(tile == "*" for tile in self.tiles.values())

    def blocked(self, place):
        return self.tiles.get(place, "#") == "#"

    def move(self, key):
        dx, dy = STEPS[key]
        place = (self.worm[0] + dx, self.worm[1] + dy)
        if self.won or self.blocked(place):
            return
        self.worm = place
        self.moves += 1
        self.arrive(self.tiles[place])

    def arrive(self, tile):
        if tile == "*":
            self.tiles[self.worm] = "."
            self.score += 10
        if tile == ">" and not self.dewdrops():
            self.won = True
