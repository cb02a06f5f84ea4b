"""The notice `hint`: a known cause of a run's trouble, and what to do about it.

`rules` has the table of rules, `evidence` what a rule may look at, and `session` applies the
table to each run. A false hint is worse than none, so a rule checks its cause and does not rely
on an error's wording alone.
"""
