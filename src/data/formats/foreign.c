#include "data/formats/foreign.h"

#include "base/error.h"
#include "base/numbers.h"

typedef struct foreign {
    const char *name, *advice;
    ls_text sign; /* its magic number, the start of its text in lower case, or a member's path */
    size_t offset;
    bool (*matches)(ls_text text); /* for a format without a sign */
} foreign;

#define SIGN(literal) .sign = {literal, sizeof(literal) - 1}
#define PANDAS(call) "convert it in Python with pandas." call ".to_parquet(NEW)"
#define RESAVE "open it in a spreadsheet, and save it as xlsx or CSV"
#define COPY_TABLE "save its table as CSV"
#define FROM_R "load it in R, and save the table with write.csv(table, NEW, row.names = FALSE)"
#define UNPACK(command) "unpack it first, with " command
#define MEDIA "lockstep reads tables, and arrays in IDX files"

static const foreign binaries[] = {
    {"an Arrow IPC (Feather) file", PANDAS("read_feather(FILE)"), SIGN("ARROW1\0")},
    {"a Feather file", PANDAS("read_feather(FILE)"), SIGN("FEA1\0")},
    {"an Arrow IPC stream",
     "convert it in Python with pyarrow.ipc.open_stream(FILE).read_pandas().to_parquet(NEW)",
     SIGN("\xff\xff\xff\xff")},
    {"encrypted Parquet", "save it without encryption", SIGN("PARE")},
    {"an ORC file", PANDAS("read_orc(FILE)"), SIGN("ORC")},
    {"an Avro file", "convert it in Python with polars.read_avro(FILE).write_parquet(NEW)",
     SIGN("Obj\1")},
    {"an SQLite database", "export a table with sqlite3 -csv -header FILE 'SELECT * FROM name'",
     SIGN("SQLite format 3\0")},
    {"a DuckDB database", "export a table with duckdb FILE \"COPY name TO 'new.parquet'\"",
     SIGN("DUCK"), .offset = 8},
    {"an Access database", "export a table with mdb-export", SIGN("\0\1\0\0Standard ")},
    {"a Python pickle", PANDAS("read_pickle(FILE)"), SIGN("\x80\2")},
    {"a Python pickle", PANDAS("read_pickle(FILE)"), SIGN("\x80\3")},
    {"a Python pickle", PANDAS("read_pickle(FILE)"), SIGN("\x80\4")},
    {"a Python pickle", PANDAS("read_pickle(FILE)"), SIGN("\x80\5")},
    {"a Python pickle", PANDAS("read_pickle(FILE)"), SIGN("ccopy_reg\n")},
    {"a Python pickle", PANDAS("read_pickle(FILE)"), SIGN("(lp0\n")},
    {"a Python pickle", PANDAS("read_pickle(FILE)"), SIGN("(dp0\n")},
    {"a NumPy array (npy or npz)", "load it with numpy.load, and save it with numpy.savetxt",
     SIGN("\x93NUMPY")},
    {"an HDF5 file", PANDAS("read_hdf(FILE)"), SIGN("\x89HDF\r\n")},
    {"a NetCDF file", "convert it with xarray.open_dataset(FILE).to_dataframe().to_parquet(NEW)",
     SIGN("CDF\1")},
    {"a NetCDF file", "convert it with xarray.open_dataset(FILE).to_dataframe().to_parquet(NEW)",
     SIGN("CDF\2")},
    {"a MATLAB file", "load it in MATLAB, and save the table with writetable",
     SIGN("MATLAB 5.0 MAT")},
    {"a MATLAB file", "load it in MATLAB, and save the table with writetable",
     SIGN("MATLAB 7.3 MAT")},
    {"an RDS file", FROM_R, SIGN("X\n\0\0\0")},
    {"an RData file", FROM_R, SIGN("RDX2\nX\n")},
    {"an RData file", FROM_R, SIGN("RDX3\nX\n")},
    {"a Stata file", PANDAS("read_stata(FILE)"), SIGN("<stata_dta>")},
    {"a Stata file", PANDAS("read_stata(FILE)"), SIGN("q\2\1\0")},
    {"a Stata file", PANDAS("read_stata(FILE)"), SIGN("r\2\1\0")},
    {"a Stata file", PANDAS("read_stata(FILE)"), SIGN("s\2\1\0")},
    {"an SPSS file", PANDAS("read_spss(FILE)"), SIGN("$FL2")},
    {"an SPSS file", PANDAS("read_spss(FILE)"), SIGN("$FL3")},
    {"a SAS data set", PANDAS("read_sas(FILE)"), SIGN("\xc2\xea\x81\x60\xb3\x14\x11\xcf"),
     .offset = 12},
    {"a SAS transport file", PANDAS("read_sas(FILE)"), SIGN("HEADER RECORD*******LIB")},
    {"an xls workbook, or one with a password", RESAVE " without a password",
     SIGN("\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1")},
    {"a 7z archive", UNPACK("7z x"), SIGN("7z\xbc\xaf\x27\x1c")},
    {"a RAR archive", UNPACK("unrar x"), SIGN("Rar!\x1a\7")},
    {"one part of a split zip archive", "join the parts first, with zip -s 0", SIGN("PK\7\x08")},
    {"LZ4 data", UNPACK("lz4 -d"), SIGN("\4\x22\x4d\x18")},
    {"LZMA data", UNPACK("xz -d"), SIGN("\x5d\0\0")},
    {"lzip data", UNPACK("lzip -d"), SIGN("LZIP\1")},
    {"Snappy data", UNPACK("snzip -d"), SIGN("\xff\6\0\0sNaPpY")},
    {"compress (.Z) data", UNPACK("gzip -d"), SIGN("\x1f\x9d")},
    {"a PDF document", COPY_TABLE, SIGN("%PDF-")},
    {"a PNG image", MEDIA, SIGN("\x89PNG")},
    {"a JPEG image", MEDIA, SIGN("\xff\xd8\xff")},
};

static const foreign zips[] = {
    {"an OpenDocument file, such as an ods workbook", RESAVE, SIGN("META-INF/manifest.xml")},
    {"an xlsb workbook", RESAVE, SIGN("xl/workbook.bin")},
    {"a Numbers document", RESAVE, SIGN("Index/Document.iwa")},
    {"a Word document", COPY_TABLE, SIGN("word/document.xml")},
    {"a PowerPoint document", COPY_TABLE, SIGN("ppt/presentation.xml")},
};

/* Takes what comes before the first of the delimiters, and passes over that one. */
static ls_text take_until(ls_text *text, const char *delimiters)
{
    size_t length = 0;
    while (length < text->length && !strchr(delimiters, text->bytes[length]))
        length++;
    const ls_text taken = {text->bytes, length};
    length += length < text->length;
    *text = (ls_text){text->bytes + length, text->length - length};
    return taken;
}

static ls_text take_word(ls_text *line)
{
    *line = ls_text_trim(*line);
    return take_until(line, " \t");
}

/* The next that is neither blank nor a comment, or an empty one at the end. */
static ls_text take_line(ls_text *text, char comment)
{
    while (text->length > 0) {
        const ls_text line = ls_text_trim(take_until(text, "\r\n"));
        if (line.length > 0 && line.bytes[0] != comment) return line;
    }
    return *text;
}

static bool starts_with_word(ls_text text, ls_text word)
{
    return text.length >= word.length &&
           ls_text_is_word((ls_text){text.bytes, word.length}, word.bytes);
}

static bool is_number(ls_text text)
{
    double value = 0;
    return ls_parse_number(text, &value);
}

/* LABEL INDEX:VALUE..., where a row of zeros has only its label. With tabs alone, the pairs are
 * more likely times of day. */
static bool is_libsvm(ls_text text)
{
    size_t pairs = 0;
    for (int lines = 0; lines < 4; lines++) {
        ls_text line = take_line(&text, '#');
        if (line.length == 0) break;
        line = ls_text_trim(take_until(&line, "#"));
        const bool spaced = memchr(line.bytes, ' ', line.length);
        ls_text labels = take_word(&line);
        if (!is_number(take_until(&labels, ","))) return false;
        for (int words = 0; words < 8 && line.length > 0; words++, pairs += spaced) {
            ls_text value = take_word(&line);
            const ls_text index = take_until(&value, ":");
            if (!(is_number(index) || ls_text_is_word(index, "qid")) ||
                !is_number(take_until(&value, ":")))
                return false;
        }
    }
    return pairs > 1;
}

/* LABEL |NAMESPACE FEATURE:VALUE... A table with bars between its cells has a space on both sides
 * of them or on neither, and no such pairs. */
static bool is_vowpal_wabbit(ls_text text)
{
    size_t signs = 0;
    for (int lines = 0; lines < 4; lines++) {
        ls_text features = take_line(&text, '\0');
        if (features.length == 0) break;
        if (!memchr(features.bytes, '|', features.length)) return false;
        ls_text label = take_until(&features, "|");
        const bool spaced = label.length > 0 && label.bytes[label.length - 1] == ' ';
        if (!is_number(take_until(&label, " :")) || memchr(label.bytes, ',', label.length) ||
            memchr(label.bytes, '\t', label.length))
            return false;
        signs += spaced && features.length > 0 && features.bytes[0] != ' ' &&
                 memchr(features.bytes, ' ', features.length);
        while (features.length > 0) {
            ls_text value = take_word(&features);
            const ls_text name = take_until(&value, ":");
            signs += name.length > 0 && !memchr(name.bytes, '|', name.length) &&
                     !ls_is_digit(name.bytes[0]) && is_number(value);
        }
    }
    return signs > 1;
}

static bool is_arff(ls_text text)
{
    return starts_with_word(take_line(&text, '%'), ls_text_of("@relation"));
}

/* An element that is closed later, which a column's name such as <DATE> is not. */
static bool is_xml(ls_text text)
{
    const ls_text line = take_line(&text, '\0');
    const size_t length = (size_t)(text.bytes - line.bytes) + text.length;
    return line.length > 2 && line.bytes[0] == '<' && line.bytes[line.length - 1] == '>' &&
           (memmem(line.bytes, length, "</", 2) || memmem(line.bytes, length, "/>", 2));
}

static bool is_sql(ls_text text)
{
    const ls_text line = take_line(&text, '\0'), next = take_line(&text, '\0');
    return starts_with_word(line, ls_text_of("-- mysql dump")) ||
           starts_with_word(line, ls_text_of("pragma foreign_keys")) ||
           starts_with_word(next, ls_text_of("-- postgresql database dump"));
}

/* The rule below its header would be a row, and make every column text. */
static bool is_drawn_table(ls_text text)
{
    const ls_text header = take_line(&text, '+'), rule = take_line(&text, '\0');
    for (size_t i = 0; i < rule.length; i++)
        if (!strchr("-=+|: ", rule.bytes[i])) return false;
    return rule.length > 0 && memchr(header.bytes, '|', header.length) &&
           memmem(rule.bytes, rule.length, "--", 2);
}

#define FROM_HTML PANDAS("read_html(FILE)[0]") ", or download the data rather than its page"

static const foreign texts[] = {
    {"an HTML page", FROM_HTML, SIGN("<!doctype html")},
    {"an HTML page", FROM_HTML, SIGN("<html")},
    {"an HTML table", FROM_HTML, SIGN("<table")},
    {"an XML document", PANDAS("read_xml(FILE)"), SIGN("<?xml")},
    {"an XML document", PANDAS("read_xml(FILE)"), .matches = is_xml},
    {"an RTF document", COPY_TABLE, SIGN("{\\rtf")},
    {"a Git LFS pointer", "fetch the data with git lfs pull", SIGN("version https://git-lfs")},
    {"a Matrix Market file", "load it with scipy.io.mmread, and save it as CSV",
     SIGN("%%matrixmarket")},
    {"a table drawn for reading, as in Markdown or by psql", "save the data itself as CSV",
     .matches = is_drawn_table},
    {"in the fastText format", "save it as CSV, with a column for the label and one for the text",
     SIGN("__label__")},
    {"a JSON text sequence", "remove its separators with tr -d '\\036'", SIGN("\x1e{")},
    {"an SQL dump", "load it into a database, and export a table as CSV", .matches = is_sql},
    {"an ARFF file", "convert it with Weka's CSVSaver, or load it with scipy.io.arff.loadarff",
     .matches = is_arff},
    {"in the libsvm (SVMlight) format",
     "load it with sklearn.datasets.load_svmlight_file, and save it as CSV", .matches = is_libsvm},
    {"in the Vowpal Wabbit format", "save it as CSV, with a column for each feature",
     .matches = is_vowpal_wabbit},
};

static ls_status refuse(const char *file, const foreign *format, ls_error *err)
{
    return ls_fail(err, LS_BAD_DATA, "{file:%s} is %s, which lockstep does not read; %s", file,
                   format->name, format->advice);
}

/* A sign such as ORC could also be a column's name, but no table of text has a NUL. */
static bool has_sign(ls_text start, const foreign *format)
{
    if (start.length < format->offset + format->sign.length ||
        memcmp(start.bytes + format->offset, format->sign.bytes, format->sign.length) != 0)
        return false;
    return format->sign.length > 4 || memchr(start.bytes, 0, start.length) ||
           ls_utf8_valid_length(format->sign.bytes, format->sign.length) < format->sign.length;
}

ls_status ls_refuse_foreign_bytes(const char *file, ls_text start, ls_error *err)
{
    for (size_t i = 0; i < LS_COUNT(binaries); i++)
        if (has_sign(start, &binaries[i])) return refuse(file, &binaries[i], err);
    return LS_OK;
}

ls_status ls_refuse_foreign_text(const char *file, ls_text start, ls_error *err)
{
    ls_text rest = start;
    const ls_text line = take_line(&rest, '\0');
    for (const foreign *each = texts; each < texts + LS_COUNT(texts); each++)
        if (each->matches ? each->matches(start) : starts_with_word(line, each->sign))
            return refuse(file, each, err);
    return LS_OK;
}

ls_status ls_refuse_foreign_zip(const char *file, const char *member, ls_error *err)
{
    for (size_t i = 0; i < LS_COUNT(zips); i++)
        if (strcmp(member, zips[i].sign.bytes) == 0) return refuse(file, &zips[i], err);
    return LS_OK;
}
