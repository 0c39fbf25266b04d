"""The compiled parts of HTM. Nothing here checks an index or allocates: the classes above see to both."""
