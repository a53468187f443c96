/** Fills 32 MiB of the heap, says so and waits. */
public class Heap {
    static byte[] kept = new byte[32 << 20];

    public static void main(String[] args) throws Exception {
        java.util.Arrays.fill(kept, (byte) 1);
        System.out.println("ready");
        System.in.read();
    }
}
