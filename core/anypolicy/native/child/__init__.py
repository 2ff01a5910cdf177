"""Code that runs beside a framework, perhaps under Python 3.7 and without anypolicy."""
