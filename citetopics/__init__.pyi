# The public names. Type checkers read this file, and so does __init__.py.

from . import datasets as datasets
from . import explore as explore
from . import testing as testing
from .corpus.corpus import Corpus as Corpus
from .corpus.mapped import open_corpus as open_corpus
from .corpus.mapped import write_corpus as write_corpus
from .data import Data as Data
from .distributions import TableCategorical as TableCategorical
from .errors import CitetopicsError as CitetopicsError
from .errors import CitetopicsWarning as CitetopicsWarning
from .evaluation.comparison import compare as compare
from .evaluation.held_out import evaluate as evaluate
from .evaluation.model_selection import choose_topics as choose_topics
from .fitting.defining.catalogue import CTM as CTM
from .fitting.defining.catalogue import LDA as LDA
from .fitting.defining.catalogue import LinkLDA as LinkLDA
from .fitting.defining.catalogue import LinkPLSALDA as LinkPLSALDA
from .fitting.defining.catalogue import PairwiseLinkLDA as PairwiseLinkLDA
from .fitting.defining.model import Model as Model
from .fitting.fit import fit as fit
from .fitting.using.result import Fit as Fit
from .inference.svi.elbo import ExactELBO as ExactELBO
from .loading import load as load
from .readers.reading import read_corpus as read_corpus
from .recommending.fitting import fit_recommender as fit_recommender
from .recommending.recommender import Recommender as Recommender
from .transformer import TopicTransformer as TopicTransformer

__version__: str
