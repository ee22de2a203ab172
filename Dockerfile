# The command `lockstep`, to train and to serve:  docker build --tag lockstep .
# scripts/image.sh replays these steps without a container engine, and knows only such instructions.

FROM debian:bookworm-slim AS build
WORKDIR /source
# The packages come first, so that a change to the sources leaves their layer in the cache.
COPY scripts/common.sh scripts/packages.sh scripts/
RUN scripts/packages.sh package
COPY . .
RUN make deb && mkdir /out && cp build/lockstep_*.deb /out && scripts/packages.sh --list image >/out/packages

FROM debian:bookworm-slim
COPY --from=build /out /tmp/out
RUN apt-get update \
    && DEBIAN_FRONTEND=noninteractive xargs apt-get install --yes --no-install-recommends /tmp/out/*.deb </tmp/out/packages \
    && rm -r /tmp/out /var/lib/apt/lists/* \
    && useradd --uid 10001 --create-home lockstep \
    && install --directory --owner lockstep /work
# By number, so that Kubernetes can tell that it is not root.
USER 10001:10001
WORKDIR /work
EXPOSE 8501
ENTRYPOINT ["lockstep"]
CMD ["--help"]
