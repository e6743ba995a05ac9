"""The checks that stand between finished work and the merge queue."""
