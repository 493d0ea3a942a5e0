# podman build -t iogauge . && podman run --rm -v /mnt/data:/data iogauge quick /data
FROM rust:1 AS build
COPY . /source
RUN cargo install --locked --path /source/crates/cli --root /out

FROM debian:stable-slim
COPY --from=build /out/bin/iogauge /usr/local/bin/
ENV IOGAUGE_RESULTS=/results
ENTRYPOINT ["iogauge"]
