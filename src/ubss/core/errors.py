"""The error that a method raises for valid input outside its reach."""


class Declined(ValueError):
    """The input is valid, but this method does not handle it.

    A sweep stores the message as the row's status and does not count it as a failure.
    """
