"""These tests hold the product to what each release offered. `record.py` makes the data that they read."""
