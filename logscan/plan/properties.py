"""What a function declares about its result. Shortcuts rely on these alone: a call's name is only a label."""

from __future__ import annotations

import enum


class Property(enum.Flag):
    """A promise about every result of a call that is not NULL. A shortcut that finds none keeps every row.

    The *subject* is the first argument. What is said of a text holds of each text in an array or an event.
    """

    NONE = 0

    # Where the result comes from. With several of the first four, it is a piece after all of their changes.
    PIECE = enum.auto()
    """The result is a piece of the subject."""
    RECASED = enum.auto()
    """The result is the subject, but for the case of its letters."""
    UNESCAPED_PIECE = enum.auto()
    """The result is a piece of the subject, with any number of layers of JSON's escapes undone."""
    REPUNCTUATED_PIECE = enum.auto()
    """The result is a piece of the subject, but spaces between JSON tokens, or a CSV's quotes, may be gone."""
    PIECE_OF_LAST = enum.auto()
    """The result is a piece of the last argument."""
    SAME = enum.auto()
    """The result is the subject."""
    CHOICE = enum.auto()
    """The result is one of the arguments."""
    BRANCHES = enum.auto()
    """The arguments alternate between a test and a value, and end with a value. The result is one of the values."""
    APPLIES = enum.auto()
    """The result is that of the second argument, a lambda, for the subject."""
    TRANSFORMS = enum.auto()
    """The result is an array of the results of the second argument, a lambda, for each element of the subject."""
    SELECTS = enum.auto()
    """The result depends on just those elements of the subject of which the second argument, a lambda, is true."""
    CATCHES_ERRORS = enum.auto()
    """An error in the subject gives NULL."""

    # Nested values.
    PARSES = enum.auto()
    """The call parses the subject's JSON. The report counts each subject that has another shape."""
    READS_ELEMENTS = enum.auto()
    """The result is the elements of the subject's JSON array."""
    READS_MEMBER = enum.auto()
    """The result is the member of the subject's JSON object that the second argument names."""

    # How much of the subject the result shows. A job that hides values relies on these.
    LENGTH = enum.auto()
    """The result is the subject's length."""
    ONE_WAY = enum.auto()
    """The result never holds the whole subject."""
    MASKS = enum.auto()
    """The result has stars, or a keyed hash, in place of what the call is told to hide."""

    # Numbers.
    SAME_NUMBER = enum.auto()
    """The result is the subject's number, or the double nearest to it."""
    SAME_MOMENT = enum.auto()
    """The result is the time of the subject's Unix seconds, with or without a fraction added."""
    SPELLS_NUMBER = enum.auto()
    """The result is a text that reads as the subject's number."""
    READS_NUMBER = enum.auto()
    """The result is the subject's text, read as the scanner reads a number."""
    COUNTS_NON_NUMBERS = enum.auto()
    """The report counts each subject that is not a number."""

    # How the result moves as one argument grows and the others stay. It is NULL if that one is. False is below true.
    RISES = enum.auto()
    """The result never falls as the subject grows."""
    FALLS = enum.auto()
    """The result never rises as the subject grows."""
    RISES_WITH_SECOND = enum.auto()
    FALLS_WITH_SECOND = enum.auto()
    RISES_WITH_THIRD = enum.auto()
    SCALES = enum.auto()
    """The result rises with the subject, if the second argument is finite and above zero."""
    SCALES_SECOND = enum.auto()
    """The result rises with the second argument, if the subject is finite and above zero."""
    SHIFTS = enum.auto()
    """The result is the subject, a time, plus an offset that changes at most once a day, and by at most a day."""
    WITHIN_HOUR = enum.auto()
    """The result is the subject, a time, or up to an hour before it."""
    REMAINDER = enum.auto()
    """The result is nearer to zero than the second argument is."""
    ADDS = RISES | RISES_WITH_SECOND
    SUBTRACTS = RISES | FALLS_WITH_SECOND
    MULTIPLIES = SCALES | SCALES_SECOND

    # What must hold for a test to be true. The order of two numbers is that of their nearest doubles.
    ALL = enum.auto()
    """Every argument is true. If the test is false, so is some argument."""
    ANY = enum.auto()
    """Some argument is true. If the test is false, so is every argument."""
    NEGATES = enum.auto()
    """The subject is false. If the test is false, the subject is true."""
    ANY_ELEMENT = enum.auto()
    """The second argument, a lambda, is true of some element of the subject. Of a count, this holds above zero."""
    OR_OF_ELEMENT = enum.auto()
    """The subject, a test of a field, is true; or else the same test is of a value in the second argument, the field's
    ELEMENTS. Where those are NULL, the result is true just if the subject is."""
    AT_MOST = enum.auto()
    """The subject is no greater than the second argument."""
    AT_LEAST = enum.auto()
    """The subject is no less than the second argument."""
    UNEQUAL = enum.auto()
    """The subject differs from the second argument."""
    EQUAL = AT_MOST | AT_LEAST
    BELOW = AT_MOST | UNEQUAL
    ABOVE = AT_LEAST | UNEQUAL
    AMONG = enum.auto()
    """The subject equals one of the other arguments."""
    CONTAINS = enum.auto()
    """The second argument is a piece of the subject. Of a position, this holds where it is above zero."""
    LIKE = enum.auto()
    """The subject matches the second argument, a LIKE pattern. Any third is its escape."""
    MATCHES = enum.auto()
    """The second argument, an RE2 pattern, matches somewhere in the subject."""
    HAS_TOKENS = enum.auto()
    """The third argument has every token of the fourth, in any letter case."""
    SEARCHES = enum.auto()
    """The subject passes the search of the second argument, a `Sought`, or is the scan's own column for that search."""

    # Tests whose whole meaning is known: they are false where they are not true, and NULL just where the text is.
    LITERALLY = enum.auto()
    """If the subject is a text, what is said of EQUAL, AMONG or LIKE is all that the test asks."""
    AS_SOUGHT = enum.auto()
    """The third argument passes the search of the second, a `Sought`."""
    IN_SUBNET = enum.auto()
    """The second argument, a subnet's constant bits, is a piece of the subject, which has the bits of addresses."""

    # How an aggregate of all the rows follows from the same aggregate of their parts.
    COUNT = enum.auto()
    """It is their sum."""
    MERGES_ITSELF = enum.auto()
    """It is the same aggregate of them."""
    MEAN = enum.auto()
    """It is the sum of the subject over its count."""
    FIRST = enum.auto()
    """It is the subject in the first row."""
    LAST = enum.auto()
    """It is the subject in the last row."""
    ROW_NUMBER = enum.auto()
    """It is the row's place in its window."""
    RANK = enum.auto()
    """It is the same for rows that tie, rises along the window's order, and depends on no later row."""
    OF_KEYS = enum.auto()
    """It depends on the group's keys alone."""


COUNTS = Property.COUNTS_NON_NUMBERS | Property.PARSES
"""A call with either of these adds to the report."""
