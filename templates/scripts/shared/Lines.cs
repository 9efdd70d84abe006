using System;
using System.IO;
using System.Linq;
using System.Runtime.CompilerServices;
using System.Text;

// The lines of a text file, decoded strictly. A line ends with CRLF, LF or CR, in EBCDIC also with NEL, or else after
// a fixed number of characters.
class Lines
{
    // Unicode keeps U+FFFF out of all text, so it can mark bad bytes until their line is known.
    const char Undecodable = '\uFFFF', ByteOrderMark = '\uFEFF', CtrlZ = '\u001A', NextLine = '\u0085';
    static readonly string[] MarkedEncodings = { "utf-32", "utf-8", "utf-16", "utf-16be" };

    public readonly Encoding Encoding;
    readonly Stream stream;
    readonly string encodingName;
    readonly Decoder decoder;
    readonly int recordLength;
    readonly bool isEbcdic, refusesControls;
    readonly byte[] bytes = new byte[1 << 16];
    char[] characters = new char[1 << 18];
    int position, length;
    bool hasEnded;

    public Lines(Stream stream, Format format)
    {
        this.stream = stream;
        encodingName = format.Text("Encoding");
        recordLength = format.Number("RecordLength");
        isEbcdic = encodingName == "ibm037" || encodingName == "ibm500";
        var fallback = new DecoderReplacementFallback(Undecodable.ToString());
        Encoding = Encoding.GetEncoding(encodingName, EncoderFallback.ReplacementFallback, fallback);
        decoder = Encoding.GetDecoder();

        string kind = FileKind.Of(stream);
        if (kind != null) throw new Refusal("It is not text, but {0}.", kind);
        int start = ByteOrderMarkLength();
        if (!format.Has("TrustEncoding") && !encodingName.StartsWith("utf", StringComparison.Ordinal))
        {
            refusesControls = Encoding.IsSingleByte && !isEbcdic;
            if (IsUtf8BeyondAscii())
                throw new Refusal("It is valid UTF-8, which would load as wrong characters under `encoding: {0}`. "
                    + "Set `encoding: utf-8`, or `trust_encoding: true` if it really is {0}.", encodingName);
        }
        stream.Position = start;
    }

    // The number of the line that was read last, and what ended it.
    public long Number { get; private set; }
    public string End { get; private set; }

    // The first line of a record, or null at the end. Files that were joined have a byte order mark each.
    public string Start()
    {
        while (Has(1) && characters[position] == ByteOrderMark) position++;
        return recordLength > 0 ? ReadFixedLength() : Read();
    }

    public string Read()
    {
        if (!Has(1)) return null;
        int count = 0;
        while (Has(count + 1))
        {
            count = SkipAscii(position + count) - position;
            if (position + count == length) continue;
            if (IsLineEnd(characters[position + count])) break;
            Check(characters[position + count++]);
        }
        string line = Take(count);
        End = !Has(1) ? "" : characters[position] == '\n' ? "\n" : characters[position] == NextLine ? "\u0085"
            : Has(2) && characters[position + 1] == '\n' ? "\r\n" : "\r";
        position += End.Length;
        if (count == 0 || line[count - 1] != CtrlZ || !IsOnlyFileEnd()) return line;
        position = length;
        line = line.TrimEnd(CtrlZ);
        return line == "" ? null : line;
    }

    string ReadFixedLength()
    {
        if (IsOnlyFileEnd()) return null;
        int count = 0;
        for (int left = recordLength; left > 0; left--)
        {
            if (!Has(count + 1))
                throw new Refusal("It ends inside record {0}, so it is cut off or `record_length` is wrong.", Number + 1);
            char next = characters[position + count];
            if (IsLineEnd(next))
                throw new Refusal("Record {0} holds a line end, so it is cut off or the file needs no `record_length`.", Number + 1);
            Check(next);
            count += char.IsHighSurrogate(next) && Has(count + 2) ? 2 : 1;
        }
        return Take(count);
    }

    int SkipAscii(int at)
    {
        char[] text = characters;
        for (int end = length; at < end && (uint)(text[at] - ' ') < 0x60;) at++;
        return at;
    }

    bool IsLineEnd(char next)
    {
        return next == '\r' || next == '\n' || (next == NextLine && isEbcdic);
    }

    // Some old programs end a file with Ctrl+Z.
    bool IsOnlyFileEnd()
    {
        for (int count = 0; Has(count + 1); count++)
            if (characters[position + count] != CtrlZ && !IsLineEnd(characters[position + count])) return false;
        return true;
    }

    void Check(char next)
    {
        // Windows gives the bytes that a one-byte code page lacks characters for private use, and calls no fallback.
        if (next == Undecodable || (next >= '\uE000' && Encoding.IsSingleByte))
            throw new Refusal("Line {0} holds bytes that are not {1}. Correct `encoding`, or ask for a file in {1}.",
                Number + 1, encodingName);
        if (next == '\0')
            throw new Refusal("Line {0} holds a NUL character, so the file is damaged, is not text, or is not {1}.",
                Number + 1, encodingName);
        // Such as the euro sign of windows-1252, read as iso-8859-1.
        if (refusesControls && next >= '\u0080' && next <= '\u009F')
            throw new Refusal("Line {0} holds a byte that is no character of text in {1}. "
                + "Correct `encoding`, or set `trust_encoding: true`.", Number + 1, encodingName);
    }

    string Take(int count)
    {
        Number++;
        position += count;
        return new string(characters, position - count, count);
    }

    // Whether so many characters lie ahead.
    [MethodImpl(MethodImplOptions.AggressiveInlining)]
    bool Has(int count)
    {
        return length - position >= count || Fill(count);
    }

    bool Fill(int count)
    {
        while (length - position < count && !hasEnded)
        {
            Array.Copy(characters, position, characters, 0, length -= position);
            position = 0;
            if (characters.Length - length < 2 * bytes.Length) Array.Resize(ref characters, 2 * characters.Length);
            int read = stream.Read(bytes, 0, bytes.Length);
            hasEnded = read == 0;
            length += decoder.GetChars(bytes, 0, read, characters, length, hasEnded);
        }
        return length - position >= count;
    }

    bool IsUtf8BeyondAscii()
    {
        Decoder strict = new UTF8Encoding(false, true).GetDecoder();
        long surplus = stream.Position = 0;
        try
        {
            for (int read; (read = stream.Read(bytes, 0, bytes.Length)) > 0;)
                surplus += read - strict.GetChars(bytes, 0, read, characters, 0, false);
            strict.GetChars(bytes, 0, 0, characters, 0, true);
        }
        catch (DecoderFallbackException)
        {
            return false;
        }
        return surplus > 0;
    }

    int ByteOrderMarkLength()
    {
        stream.Position = 0;
        var start = bytes.Take(stream.Read(bytes, 0, 4)).ToArray();
        foreach (string name in MarkedEncodings)
        {
            byte[] mark = Encoding.GetEncoding(name).GetPreamble();
            if (!start.Take(mark.Length).SequenceEqual(mark)) continue;
            if (name == encodingName) return mark.Length;
            throw new Refusal("It starts with the byte order mark of {0}, but its `encoding` is {1}.", name, encodingName);
        }
        return 0;
    }
}
