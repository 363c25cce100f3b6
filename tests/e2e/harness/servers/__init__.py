"""Real servers and programs that Muster works with, started for one test."""
