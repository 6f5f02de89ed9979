from . import economics as economics
from . import reported as reported
from . import scorecard as scorecard
from . import validation as validation
