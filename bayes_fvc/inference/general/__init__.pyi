from . import fingerprint as fingerprint
from . import model as model
