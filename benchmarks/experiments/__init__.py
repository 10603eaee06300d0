"""Long evaluations of accuracy. Each page of the docs quotes its own."""
