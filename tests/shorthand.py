from functools import partial

import smoothbands as sb

fit_plain = partial(sb.fit, model="plain")
