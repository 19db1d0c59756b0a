"""A loop annotated in each way that the nvtx package offers. Odd steps have an extra launch."""

import own_count

# isort: split
import nvtx
from bindings_driver import Kernel, call, driver, open_device

open_device()
encode, decode, refill = Kernel("encode"), Kernel("decode"), Kernel("refill")
server = nvtx.get_domain("server")
batch = server.get_event_attributes("batch", category="requests")


@nvtx.annotate(domain="model", color="green")
def forward(step):
    encode.launch(step)
    with nvtx.annotate("décode ✓", payload=step):
        decode.launch(step)


for step in own_count.steps():
    nvtx.mark("tick", domain="clock")
    request = nvtx.start_range(f"request {step}", domain="server")
    server.push_range(batch)
    forward(step)
    if step % 2:
        refill.launch(step)
    server.pop_range()
    call(driver.cuCtxSynchronize)
    nvtx.end_range(request)
