"""`make bench`: this toolkit and its peers, in turn, in one run."""
