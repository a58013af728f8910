"""Code that runs on a board: Python 3.9 and its standard library only.

The modules import each other relatively and share no top-level name, so that `campaign.bundle` can paste
them into one file.
"""
