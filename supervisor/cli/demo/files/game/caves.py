"""The caves, in the order in which they are played."""

CAVES = [
    """
    ###########
    #@..*#...*#
    #.##.#.##.#
    #*.......>#
    ###########
    """,
]
