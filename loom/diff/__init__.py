"""What differs in the structure of two graphs, whatever their names and their order. Private.

The vertices are paired first. What the pairs do not account for is the difference. So a poor
pairing can make a difference look larger than it is, but can never hide one.
"""
