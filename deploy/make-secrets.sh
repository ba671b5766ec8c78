#!/bin/sh
# Makes what compose.cluster.yaml needs: passwords in .env, and certificates in secrets/.
# Whatever exists is kept.
set -eu
cd "$(dirname "$0")"
umask 077

if [ ! -e .env ]; then
  for user in ROUTE SYSTEM REACTOR OPERATOR CI BUILDER READER; do
    password=$(openssl rand -hex 24)
    # The server parses each value, so it must start with a letter.
    echo "NATS_${user}_PASSWORD=p$password"
  done > .env.draft
  mv .env.draft .env
fi

if [ ! -e secrets ]; then
  rm -rf secrets.draft
  mkdir secrets.draft
  cd secrets.draft
  certify() {
    said=$(openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 825 "$@" 2>&1) ||
      { echo "$said" >&2; echo "This needs OpenSSL 3 or later." >&2; exit 1; }
  }
  certify -subj "/CN=Signal Reactor authority" -keyout ca.key -out ca.pem \
    -addext keyUsage=critical,keyCertSign
  certify -subj /CN=nats -CA ca.pem -CAkey ca.key -keyout node.key -out node.pem \
    -addext basicConstraints=critical,CA:FALSE -addext extendedKeyUsage=serverAuth,clientAuth \
    -addext subjectAltName=DNS:nats-1,DNS:nats-2,DNS:nats-3,DNS:localhost,IP:127.0.0.1
  # The containers' user must read these three. The folder keeps this machine's other users out.
  chmod 644 ca.pem node.pem node.key
  cd ..
  mv secrets.draft secrets
fi
echo "The passwords are in $PWD/.env, and the certificates in $PWD/secrets."
