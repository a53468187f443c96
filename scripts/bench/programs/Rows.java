import java.util.TreeMap;

/** Fills and replaces a sorted map of small objects. */
public class Rows {
    public static void main(String[] arguments) {
        TreeMap<String, int[]> rows = new TreeMap<>();
        for (int n = 0; n < 2_000_000; n++) {
            rows.put("row " + n % 500_000, new int[n % 9]);
        }
    }
}
