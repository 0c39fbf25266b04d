"""Turn the operators that Nengo's builder emits into a plan."""
