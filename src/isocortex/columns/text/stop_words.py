"""The usual stop words, for English. They are fixed lists, since models merge only if theirs are the same."""

COMMONEST = "the and to of a i in he that was his it you her had with as for she not at but be is him"
COMMON = """have on my said me which this by all so from mr would no if what they been were there one when who or an
will your are do very out we them now could up more then their should into did about than some any has such upon how
am much only before other must can after might these us"""
STOP_WORDS = {"position": COMMONEST, "distance": f"{COMMONEST} {COMMON}"}
