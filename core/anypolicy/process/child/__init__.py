"""Code that runs in a child, perhaps under Python 3.7 and without anypolicy."""
