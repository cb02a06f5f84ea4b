"""Access by consent: an agent asks for hosts, packages and folders, and a person answers.

review.py      checks what is asked for, and says what it would allow
requests.py    a request, from being asked to being applied
grants.py      the grants that are in force
enforcer.py    gives each kernel what its session has been granted, and takes it away again
packages/      installs packages, and lends them to kernels
tokens.py      tokens with which an agent can ask, but not answer
"""
