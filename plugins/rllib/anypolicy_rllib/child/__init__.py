"""Code that runs beside real RLlib, perhaps under Python 3.7 and without anypolicy."""
