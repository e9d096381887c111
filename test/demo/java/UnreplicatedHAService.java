import org.apache.rocketmq.store.ha.DefaultHAService;

/**
 * Takes no slaves. The broker's own service listens on every interface whatever bindAddress says, and gives
 * the commit log to anyone who connects.
 */
public final class UnreplicatedHAService extends DefaultHAService {
    @Override
    public void start() {
        acceptSocketService = null;
        groupTransferService.start();
        haConnectionStateNotificationService.start();
    }
}
