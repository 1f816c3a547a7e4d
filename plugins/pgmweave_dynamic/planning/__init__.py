"""From a model and a question to the program for one step."""
