from . import centring as centring
from . import densities as densities
from . import leave_out as leave_out
from . import problem as problem
from . import sampling as sampling
