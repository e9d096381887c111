FROM golang:1.26 AS build
WORKDIR /src
COPY . .
ARG VERSION=dev
ARG COMMIT=unknown
RUN make install PREFIX=/image/usr VERSION="$VERSION" COMMIT="$COMMIT" && mkdir /empty

FROM scratch
COPY --from=build /image /
COPY --from=build --chown=65532:65532 /empty /var/lib/gantry
USER 65532:65532
VOLUME /var/lib/gantry
# Clients, peers and HTTP.
EXPOSE 9874 9876 9877 9878
# A node does not start without these files. Set GANTRY_ID, GANTRY_PEERS and GANTRY_ADVERTISE too.
ENV PATH=/usr/bin \
    GANTRY_DATA_DIR=/var/lib/gantry \
    GANTRY_LISTEN=0.0.0.0:9876 \
    GANTRY_PEER_LISTEN=0.0.0.0:9877 \
    GANTRY_HTTP_LISTEN=0.0.0.0:9878 \
    GANTRY_ACL_FILE=/run/secrets/acl.yml \
    GANTRY_TLS_CERT=/run/secrets/tls.pem \
    GANTRY_TLS_KEY=/run/secrets/tls-key.pem \
    GANTRY_TLS_ALLOW_PLAIN=true \
    GANTRY_PEER_CERT=/run/secrets/peer.pem \
    GANTRY_PEER_KEY=/run/secrets/peer-key.pem \
    GANTRY_PEER_CA=/run/secrets/ca.pem
ENTRYPOINT ["/usr/bin/gantry-node"]
