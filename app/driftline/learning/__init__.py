"""Learning in the live engine: the decisions of `adaptation`, carried out in the slack."""
