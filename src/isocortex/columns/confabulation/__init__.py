"""Cogent confabulation (Hecht-Nielsen) over sequences of any symbols: words in sentences, or letters in words."""
