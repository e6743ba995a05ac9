"""The gates that stand between finished work and the merge queue.

A gate looks at one attempt's work alone, and either lets it pass or returns a `Refusal`. `session/wiring.py` puts the
gates in their order.
"""
