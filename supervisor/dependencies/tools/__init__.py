"""Finding the projects of each package manager in a tree, and the commands that install them."""
