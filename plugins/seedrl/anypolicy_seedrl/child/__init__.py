"""Runs in the user's interpreter, which needs only TensorFlow and what their own file imports."""
