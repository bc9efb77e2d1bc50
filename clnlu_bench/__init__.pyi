from .data.sources import Source as Source
from .data.utterance import Utterance as Utterance
from .errors import ClnluError as ClnluError
from .records.tidy import results as results
from .settings import Settings as Settings
from .streams.scenario import Scenario as Scenario
from .streams.stream import Experience as Experience
from .streams.stream import Stream as Stream
