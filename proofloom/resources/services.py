"""Connection checks for Postgres and Redis."""

from contextlib import closing

import psycopg2

from proofloom.core.errors import EnvironmentSetupError
from proofloom.settings.cluster import ClusterSettings


def check_services(cluster: ClusterSettings) -> None:
    """Connect to the Postgres and Redis servers of `cluster`, and raise a setup error on failure.

    Dagster would instead retry and then print a traceback.
    """
    if cluster.postgres:
        address = cluster.postgres.get_secret_value().partition("://")[2]
        try:
            psycopg2.connect(f"postgresql://{address}", connect_timeout=10).close()
        except psycopg2.Error as error:
            # The parser's message quotes the URL, and an unescaped @ moves part of the password
            # into the host name.
            may_leak_password = (
                not isinstance(error, psycopg2.OperationalError) or address.count("@") > 1
            )
            cause = "its URL is malformed" if may_leak_password else str(error).partition("\n")[0]
            raise EnvironmentSetupError(f"cluster.postgres cannot be used: {cause}") from None
    if cluster.redis:
        from redis import RedisError

        from proofloom.resources.heartbeat import connect_to_redis

        try:
            with closing(connect_to_redis(cluster)) as redis:
                redis.ping()
        except (RedisError, ValueError) as error:
            cause = str(error) if isinstance(error, RedisError) else "its URL is malformed"
            raise EnvironmentSetupError(f"cluster.redis cannot be used: {cause}") from None
