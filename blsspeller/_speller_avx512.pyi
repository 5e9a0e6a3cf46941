from blsspeller._speller import *  # noqa: F403
