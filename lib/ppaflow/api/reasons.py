"""The reasons that code compares. They are stored in runs and in a watch's selector, so none may be renamed."""

from enum import StrEnum


class Reason(StrEnum):
    AWAITING_APPROVAL = "AwaitingApproval"
    BEFORE_HORIZON = "BeforeHorizon"
    BEFORE_UPGRADE = "BeforeUpgrade"
    BELOW_FLOOR = "BelowFloor"
    CANCELLED = "Cancelled"
    CANCELLING = "Cancelling"
    """A Running run whose Job is being stopped."""
    INDEX_UNREADABLE = "IndexUnreadable"
    INTERRUPTED = "StartInterrupted"
    """A Running run whose Job was never started. It has waited, so it starts only if its trigger still holds."""
    LAPSED = "TriggerLapsed"
    NEED_MISSING = "NeedMissing"
    NEED_SHADOWED = "NeedShadowed"
    NEED_SKIPPED = "NeedSkipped"
    NOT_LIVE = "NotLive"
    NOT_STALLED = "NotStalled"
    REJECTED = "Rejected"
    REPLACED = "Replaced"
    STARTING = "Starting"
    SUSPENDED = "Suspended"
    UNINSTALLABLE = "Uninstallable"
    UNKNOWN_STATUS = "UnknownStatus"
    WAITING_FOR_MEMBERS = "WaitingForMembers"
    WAITING_FOR_NEED = "WaitingForNeed"
    WAITING_FOR_PUBLICATION = "WaitingForPublication"
    WAITING_FOR_SLOT = "WaitingForSlot"
    WAITING_FOR_TURN = "WaitingForTurn"
    WITHDRAWING = "Withdrawing"


STOPPED_BY_HAND = (Reason.REJECTED, Reason.CANCELLED)
