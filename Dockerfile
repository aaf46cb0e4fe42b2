FROM rust:1.100-trixie AS build
RUN rustup target add wasm32-unknown-unknown
WORKDIR /src
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry,sharing=locked \
    --mount=type=cache,target=/src/target,sharing=locked \
    cargo build --release --locked --package nixie \
    && cp target/release/nixie /usr/local/bin/

FROM debian:trixie-slim
# Debian withdraws a version once it is patched, so a pin would break the build.
# hadolint ignore=DL3008
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates curl tzdata \
    && rm -rf /var/lib/apt/lists/* \
    && groupadd --gid 10001 nixie \
    && useradd --no-log-init --uid 10001 --gid nixie --home-dir /var/lib/nixie --shell /usr/sbin/nologin nixie \
    && install -d -o nixie -g nixie -m 700 /var/lib/nixie
COPY LICENSE-APACHE LICENSE-MIT /usr/share/doc/nixie/
COPY --from=build /usr/local/bin/nixie /usr/local/bin/

# A number, so that Kubernetes can tell that it is not root.
USER 10001:10001
# The default database is ./nixie.db.
WORKDIR /var/lib/nixie
VOLUME /var/lib/nixie
# Temporary files are as large as their input, and the root file system may be read-only.
ENV NIXIE_LISTEN=0.0.0.0:8080 TMPDIR=/var/lib/nixie
EXPOSE 8080
HEALTHCHECK --interval=10s --timeout=5s --start-period=1m \
    CMD ["sh", "-c", "curl -fsS --noproxy '*' \"http://127.0.0.1:${NIXIE_LISTEN##*:}/readyz\""]
ENTRYPOINT ["nixie"]
CMD ["serve"]
