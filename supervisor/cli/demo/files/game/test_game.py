import unittest

from rules import Game
from screen import draw


def played(cave, keys):
    game = Game(cave)
    for key in keys:
        game.move(key)
    return game


class GameTest(unittest.TestCase):
    def test_walls_stop_the_worm(self):
        self.assertEqual(played("@#.", "dd").worm, (0, 0))

    def test_a_dewdrop_scores_once(self):
        self.assertEqual(played("@*.", "dda").score, 10)

    def test_the_exit_opens_after_the_last_dewdrop(self):
        self.assertFalse(played("*@>", "d").won)
        self.assertTrue(played("*@>", "add").won)

    def test_the_worm_is_drawn_where_it_is(self):
        self.assertEqual(draw(played("@.>", "d")).splitlines()[0], ".@>")
