"""The notice `hint`: a known cause of a run's trouble, and what to do about it.

`rules` lists the rules, `evidence` defines what a rule may look at, and `session` applies the
rules to each run. To add a rule, write a function from `Evidence` to a hint or None, and list it.

A false hint is worse than none, so a rule checks its cause and does not rely on an error's
wording alone.
"""
