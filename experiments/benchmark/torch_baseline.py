"""The same work in batched PyTorch, written as an experienced user would: the yardstick."""

from collections.abc import Callable

import torch
from torch import Tensor, nn


def rates(f: Tensor, clusters: Tensor, link: str, snr: float, gap: float) -> Tensor:
    """Gathers each cluster's rows, and makes one batched solve."""
    draws = len(f)
    rows = (f * snr**0.5)[torch.arange(draws)[:, None, None], clusters].flatten(2, 3)
    own = rows.diagonal(dim1=1, dim2=3).mT
    beams = torch.linalg.solve(rows @ rows.mH + torch.eye(rows.shape[2]), own[..., None])
    beams = beams / torch.linalg.vector_norm(beams, dim=2, keepdim=True)
    return _from_gains((beams.mH @ rows)[:, :, 0], link, gap)


def rates_over_users(f: Tensor, clusters: Tensor, link: str, snr: float, gap: float) -> Tensor:
    """Solves with each cluster's F^H F + I."""
    (draws, rrhs, dims, users), f = f.shape, f * snr**0.5
    clusters = nn.functional.one_hot(clusters, rrhs).any(2)
    member, identity, rows = clusters.to(f.dtype), torch.eye(users), f.flatten(1, 2)
    grams = (member @ (f.mH @ f).flatten(2)).view(draws, users, users, users) + identity
    z = torch.linalg.solve(grams, identity.to(f.dtype).expand(draws, -1, -1))
    beams = (z @ rows.mT) * member.repeat_interleave(dims, 2)
    beams = beams / torch.linalg.vector_norm(beams, dim=2, keepdim=True)
    return _from_gains(beams.conj() @ rows, link, gap)


def _from_gains(gains: Tensor, link: str, gap: float) -> Tensor:
    users, received = gains.shape[-1], (gains * gains.conj()).real
    interference = (received * (1 - torch.eye(users))).sum(2 if link == "uplink" else 1)
    return torch.log2(1 + received.diagonal(dim1=1, dim2=2) / (interference + 1) / gap)


def rate_and_gradient(f: Tensor, *args: object, form: Callable = rates) -> tuple[float, Tensor]:
    f = f.detach().requires_grad_()
    total = form(f, *args).sum()
    gradient = torch.autograd.grad(total, f)[0]
    return total.item(), gradient  # `item` waits for the device


def evd(h: Tensor) -> Tensor:
    return torch.linalg.eigh(h @ h.mH)[1]


class PaperTraining(nn.Module):
    """The paper's networks in the real field, trained end to end with Adam."""

    def __init__(self, antennas: int, users: int, dims: int) -> None:
        super().__init__()
        size, self.dims = dims * antennas, dims
        layers = nn.Linear(antennas * users, 2048), nn.Tanh(), nn.Linear(2048, 512), nn.Tanh()
        self.initial = nn.Sequential(*layers, nn.Linear(512, size))
        self.cell = nn.GRUCell(size, 2 * size)
        self.head = nn.Sequential(
            nn.Linear(2 * size, 2 * size), nn.ReLU(), nn.Linear(2 * size, size)
        )
        self.optimiser = torch.optim.Adam(self.parameters(), 1e-4, fused=True)

    def step(
        self, h: Tensor, gain: Tensor, clusters: Tensor, link: str, gap: float, rounds: int
    ) -> None:
        """`h` is in units of the noise. Each round's one backward pass serves both its uses."""
        order = gain.argsort(-1, descending=True)[:, :, None].expand_as(h)
        w = self.initial(h.gather(-1, order).flatten(2) / 4.5).unflatten(-1, (self.dims, -1))
        memory, surrogate = None, torch.zeros(())
        for done in range(rounds + 1):
            w = torch.linalg.qr(w.mT)[0].mT
            f = w @ h
            gradient = rate_and_gradient(f, clusters, link, 1.0, gap)[1]
            surrogate = surrogate - (f * gradient).sum()
            if done < rounds:
                direction = nn.functional.normalize((gradient @ h.mT).flatten(2).flatten(0, 1))
                memory = self.cell(direction, memory)
                w = w + self.head(memory).view_as(w)
        self.optimiser.zero_grad()
        surrogate.backward()
        nn.utils.clip_grad_norm_(self.parameters(), 1.0)
        self.optimiser.step()
