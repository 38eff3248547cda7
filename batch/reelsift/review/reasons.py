"""Why an event was raised, in plain words. A reason that is not here is shown as it is."""

MOVING = {
    "motion": "Something moved at a speed that is unusual for that part of the picture.",
    "appearance": "Something that moved looks unlike what this camera usually sees.",
    "direction": "Something moved against the usual flow.",
    "place": "Something moved where there is usually no movement.",
    "hour": "There was movement at an hour when this camera is usually quiet.",
}
"""The reasons that are about a moving thing, which is what descriptors describe."""

LASTING = {
    "left": "Something seems to have been put down and left there.",
    "removed": "Something that had been standing there seems to have gone.",
    "covered": "The view went dark or blank, as when a camera is covered.",
    "blinded": "The view went bright, as when a light is shone at a camera.",
    "defocused": "The picture went out of focus.",
    "turned": "The whole view changed, as when a camera is turned.",
    "frozen": "The picture stopped changing, as when a feed is stuck.",
}
"""The reasons that are about a change that stays. What matters most is how it began."""

EXPLAINED = {
    **MOVING,
    **LASTING,
    "appearance and motion": "Something looks or moves unlike what this camera usually sees.",
    "fleeing": "Much of the picture suddenly moved fast, as when a crowd runs.",
    "violence": "The movement resembles the fights that the model was trained on.",
}
