"""The filters' equations as plain float64 loops, sharing nothing with the package.

Each takes (frames, references) and (frames, mics), and returns the error and the final weights.
"""

import numpy as np


def regressors(reference, taps):
    u = np.zeros((reference.shape[1], taps))
    for frame in reference:
        u = np.column_stack([frame, u[:, :-1]])
        yield u


def attractor(w, group_size, eps):
    a = np.zeros_like(w)
    for path in range(len(w)):
        for start in range(0, w.shape[1], group_size):
            group = w[path, start : start + group_size]
            norm = np.sqrt(group @ group)
            if norm > 0:
                a[path, start : start + group_size] = group / norm / (norm + eps if eps else 1)
    return a


def fixed(reference, mic, taps, mu, rho=0, group_size=1, eps=None, delta=None):
    error, weights = np.zeros(mic.shape), np.zeros((mic.shape[1], reference.shape[1], taps))
    for m, w in enumerate(weights):
        for n, u in enumerate(regressors(reference, taps)):
            e = error[n, m] = mic[n, m] - np.sum(w * u)
            step = mu if delta is None else mu / (np.sum(u * u) + delta)
            w += step * e * u - (rho * attractor(w, group_size, eps) if rho else 0)
    return error, weights


def variable(reference, mic, taps, group_size, mu_max, noise_var, input_var, eps=None):
    error, weights = np.zeros(mic.shape), np.zeros((mic.shape[1], reference.shape[1], taps))
    for m, w in enumerate(weights):
        smooth, rho, mu, xi = 0, 0, mu_max, 1
        for n, u in enumerate(regressors(reference, taps)):
            e = error[n, m] = mic[n, m] - np.sum(w * u)
            a = attractor(w, group_size, eps)
            smooth = 0.9 * smooth + 0.1 * e
            r1 = zeta = max(smooth**2 - noise_var, input_var * xi)
            g = noise_var * input_var * w.size + (2 + w.size) * input_var * zeta
            h, deviation = np.sum(a * a), -(r1 / g) * e * u
            ell, r2 = np.sum(deviation * u) * np.sum(u * a), np.sum(deviation * a)
            best = r1 / g, 0
            if g * h - ell**2 > 1e-6 * g * h:
                best = np.linalg.solve([[g, ell], [ell, h]], [r1, r2])
            mu = min(0.95 * mu + 0.05 * max(best[0], 0), mu_max)
            rho = 0.95 * rho + 0.05 * max(best[1], 0)
            xi = zeta / input_var + mu**2 * g + rho**2 * h + 2 * mu * rho * ell
            xi = max(xi - 2 * mu * r1 - 2 * rho * r2, 0)
            w += mu * e * u - rho * a
    return error, weights


def thresholded(reference, mic, taps, delta, lam, mu=0):
    error = np.zeros(mic.shape)
    z, w = np.zeros((2, reference.shape[1] * taps, mic.shape[1]))
    for n, u in enumerate(regressors(reference, taps)):
        error[n] = mic[n] - u.ravel() @ w
        z += delta * np.outer(u, error[n])
        s = np.sign(z) * np.maximum(np.abs(z) - lam, 0)
        norms = np.linalg.norm(s, axis=1, keepdims=True)
        w = s * np.maximum(1 - mu / np.maximum(norms, 1e-300), 0)
    return error, w.T.reshape(mic.shape[1], reference.shape[1], taps)
