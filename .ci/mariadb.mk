# Compares valid time with MariaDB's bitemporal tables. It is not part of `make test`.
.PHONY: test-mariadb

# Debian's build is unpacked under .tools/, which takes no root and starts no service. Set MARIADB_PREFIX to use another.
MARIADB_ROOT := $(CURDIR)/.tools/debian-mariadb
MARIADB_PREFIX ?= $(MARIADB_ROOT)/usr
HISTORIES ?= 1000

$(MARIADB_ROOT)/usr/sbin/mariadbd:
	mkdir -p $(MARIADB_ROOT)
	cd $(MARIADB_ROOT) && { echo mariadb-server mariadb-server-core mariadb-client mariadb-client-core; \
		apt-get install --simulate --no-install-recommends mariadb-server | awk '/^Inst /{print $$2}'; } | xargs apt-get download -qq
	cd $(MARIADB_ROOT) && for package in *.deb; do dpkg -x "$$package" . && rm "$$package"; done

test-mariadb: $(MARIADB_PREFIX)/sbin/mariadbd
	LD_LIBRARY_PATH=$(MARIADB_PREFIX)/lib/$$(uname -m)-linux-gnu go test -vet=off -tags mariadb ./pkg/internal/service/write -run MatchMariaDB \
		-count=1 -timeout 30m -v -mariadb-prefix $(MARIADB_PREFIX) -histories $(HISTORIES) | grep -Ev '^(=== |    --- PASS)'
