"""The place in a location to which a job writes."""

from dataclasses import dataclass

from unhiss.batch.cleaning import recipe_for
from unhiss.batch.delivery import Courier
from unhiss.batch.outputs import Layout, Output
from unhiss.batch.places import real
from unhiss.batch.storage import join
from unhiss.methods.model import Model
from unhiss_store.job_types.enhance import EnhanceRequest
from unhiss_store.locations import OpenLocation
from unhiss_worker.context import Context


@dataclass(frozen=True)
class Destination:
    location: OpenLocation
    layout: Layout
    courier: Courier
    format: str | None

    def outputs(self, name: str, stem: str | None) -> list[Output]:
        return self.layout.outputs(name, stem)

    def tidy(self, folder: str) -> None:
        self.location.storage.tidy(join(self.layout.folder, folder))


def destination_of(context: Context, request: EnhanceRequest, model: Model | None) -> Destination | None:
    if not request.destination:
        return None
    location = context.location(request.destination.location, to_write=True)
    folder = real(location.address(request.destination.prefix))
    layout = Layout(folder, None, request.suffix or "", bool(request.labels), noise_beside=request.keep_noise)
    courier = Courier(
        recipe_for(model, request),
        bool(request.overwrite),
        lambda _: location.storage,
        context.scratch,
        context.tick,
        location.shown,
    )
    return Destination(location, layout, courier, request.format)
