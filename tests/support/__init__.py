"""What the tests share: an oracle that uses nothing of Loom, and generators of cases."""
